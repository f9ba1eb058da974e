"""Functions that trials call and that written repros hold copies of."""
