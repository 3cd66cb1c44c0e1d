"""How the first centers are chosen: the plain starts, and the stages of the default search.

Read `starts` for the `init` option, `pipeline` for the stages of the default, and `plan` for their
budgets.
"""
