"""DCGAN on small images, as a script with its settings at the top."""

import torch
import torch.nn as nn
import torch.optim as optim
from jaxtyping import Float
from torch import Tensor

nz = 10  # size of the latent vector
ngf = 6
ndf = 5
nc = 3
image_size = 32
real_label = 1.0
fake_label = 0.0


def weights_init(m):
    classname = m.__class__.__name__
    if classname.find("Conv") != -1:
        nn.init.normal_(m.weight.data, 0.0, 0.02)
    elif classname.find("BatchNorm") != -1:
        nn.init.normal_(m.weight.data, 1.0, 0.02)
        nn.init.constant_(m.bias.data, 0)


class Generator(nn.Module):
    def __init__(self):
        super().__init__()

        def block(c_in, c_out, stride=2, padding=1):
            return [
                nn.ConvTranspose2d(c_in, c_out, 4, stride, padding, bias=False),
                nn.BatchNorm2d(c_out),
                nn.ReLU(True),
            ]

        self.main = nn.Sequential(
            *block(nz, ngf * 4, stride=1, padding=0),
            *block(ngf * 4, ngf * 2),
            *block(ngf * 2, ngf),
            nn.ConvTranspose2d(ngf, nc, 4, 2, 1, bias=False),
            nn.Tanh(),
        )

    def forward(self, z: Float[Tensor, "n nz 1 1"]) -> Float[Tensor, "n 3 32 32"]:
        return self.main(z)


class Discriminator(nn.Module):
    def __init__(self):
        super().__init__()
        layers = []
        channels = nc
        for i in range(3):
            width = ndf * 2**i
            layers += [nn.utils.spectral_norm(nn.Conv2d(channels, width, 4, 2, 1))]
            layers += [nn.LeakyReLU(0.2, inplace=True)]
            channels = width
        self.features = nn.Sequential(*layers)
        self.adv_layer = nn.Linear(channels * (image_size // 2**3) ** 2, 1)

    def forward(self, img: Float[Tensor, "n 3 32 32"]) -> Float[Tensor, "n"]:
        out = self.features(img)
        return self.adv_layer(out.view(out.shape[0], -1)).view(-1)


def gradient_penalty(
    critic: Discriminator, real: Float[Tensor, "n c h w"], fake: Float[Tensor, "n c h w"]
) -> Float[Tensor, "n"]:
    alpha = torch.rand(real.size(0), 1, 1, 1, device=real.device)
    mixed = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    scores = critic(mixed)
    gradients = torch.autograd.grad(
        outputs=scores, inputs=mixed, grad_outputs=torch.ones_like(scores), create_graph=True
    )[0]
    norms = gradients.view(gradients.size(0), -1).norm(2, dim=1)
    return (norms - 1) ** 2 + 1e-3 * scores**2


def main() -> None:
    device = torch.device("cpu")
    netG = Generator().to(device)
    netG.apply(weights_init)
    netD = Discriminator().to(device)
    criterion = nn.BCEWithLogitsLoss()
    optimizerD = optim.Adam(netD.parameters(), lr=2e-4, betas=(0.5, 0.999))
    optimizerG = optim.Adam(netG.parameters(), lr=2e-4, betas=(0.5, 0.999))
    batches = [torch.rand(7, nc, image_size, image_size) for _ in range(2)]

    for i, data in enumerate(batches):
        netD.zero_grad()
        real = data.to(device)
        b_size = real.size(0)
        label = torch.full((b_size,), real_label, device=device)
        errD = criterion(netD(real), label)
        noise = torch.randn(b_size, nz, 1, 1, device=device)
        fake = netG(noise)
        errD = errD + criterion(netD(fake.detach()), torch.full_like(label, fake_label))
        errD = errD + 10 * gradient_penalty(netD, real, fake.detach()).mean()
        errD.backward()
        optimizerD.step()

        netG.zero_grad()
        errG = criterion(netD(fake), label)
        errG.backward()
        optimizerG.step()
        print(i, errD.shape, errG.shape)


if __name__ == "__main__":
    main()
