"""The wide mode: any water, daylight or lamps, in linear light, on batches of tensors."""
