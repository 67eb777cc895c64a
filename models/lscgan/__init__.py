"""LSC-GAN and StarGAN v2, its base and baseline. Symbols follow the LSC-GAN paper."""
