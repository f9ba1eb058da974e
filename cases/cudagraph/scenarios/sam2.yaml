# SAM2: the sine position encoding caches its table inside the compiled image encoder, so the
# cache holds a graph output, and the next call feeds it back in.
version: 1
inputs:
  image: [1, 3, 16, 16]
parameters:
  patches: [16, 3, 4, 4]
graphs:
  image_encoder: |
    def image_encoder(image, patches):
        features = torch.nn.functional.gelu(torch.conv2d(image, patches, None, 4))
        steps = features.new_ones((1, 4, 4))
        rows = steps.cumsum(1) / 4 * 6.2832
        columns = steps.cumsum(2) / 4 * 6.2832
        periods = 10000 ** (features.new_ones((4,)).cumsum(0) / 4)
        y = rows[:, :, :, None] / periods
        x = columns[:, :, :, None] / periods
        table = torch.cat((y.sin(), y.cos(), x.sin(), x.cos()), 3).permute(0, 3, 1, 2)
        position = cached(table[0])
        return features, position[None].repeat(1, 1, 1, 1)
steps:
  - repeat: 3
    steps:
      - {call: image_encoder, args: [image, patches], out: [features, position]}
      - {read: position}
