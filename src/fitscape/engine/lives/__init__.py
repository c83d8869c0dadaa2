"""Aster models (Geyer et al. 2007): life histories as a tree of exponential families.

Given its parent's value n, a stage's y is the sum of n draws from its family, and

    loglik = sum of y theta - n c(theta) + log h(y, n).

An unconditional model is linear in phi_j = theta_j - sum over children of c_k(theta_k), and a
conditional one in theta. Arrays are (stages, rows), and a parent comes before its children.
"""
