"""Arrays, Bayes kernels, random streams, validation and errors. Independent of any problem."""
