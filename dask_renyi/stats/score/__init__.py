"""A one-dimensional score of the ratio q/p, learned so that no row's score sees its own label.

Several experts each predict the label from the other folds, and `stack` weighs them.
"""
