"""Images, video, bags and calibration files, in and out."""
