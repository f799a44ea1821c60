"""gpuwhy beside the other monitors, all on the same simulator. Run it with `make bench`."""
