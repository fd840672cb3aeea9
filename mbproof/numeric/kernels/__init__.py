"""The compiled part of the float tier.

`driver.run` is the one entry point. For each θ, `scaling` forms the matrix, `perron` finds its root
by `elimination` from the guess of `power`, and `moments` and `vectors` read off the member.
`inverse` and `divergence` build θ(μ) and the KL rate on these. `layout` holds what they share.
"""
