"""What was shown at each placement, a control group to hold it against, and the report on what it earned."""
