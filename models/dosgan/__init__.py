"""DosGAN and DosGAN-c (Lin et al.), and StarGAN (Choi et al. 2018) as their baseline."""
