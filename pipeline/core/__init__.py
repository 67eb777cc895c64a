"""What every layer uses: errors, files, threads, pixels, the device and pretrained weights."""
