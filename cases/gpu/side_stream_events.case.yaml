version: 1
program: side_stream_events.py
link: https://github.com/pytorch/pytorch/issues/180396
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "RuntimeError: expected event to be a torch.Event object"
