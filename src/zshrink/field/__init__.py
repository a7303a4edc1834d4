"""What a prior on the SNR implies for a field's studies."""
