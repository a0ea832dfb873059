package query

const DefaultBudget = defaultBudget

// WithBudget bounds the search for the minimums to so many steps.
func (o Options) WithBudget(steps int) Options {
	o.budget = steps
	return o
}
