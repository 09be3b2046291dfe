def forward(model, /, *inputs, generator=None, **side):
    return model(*inputs, **side)
