from torch.nn.utils import spectral_norm, weight_norm

orthogonal = weight_norm
