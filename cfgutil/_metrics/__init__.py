"""What a metric is: the values that can be logged, their flat names, and the row that holds them."""
