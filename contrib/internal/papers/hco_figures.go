package papers

import "github.com/gohard/go-hard/contrib/internal/simreport"

// HCOSections plots the results of HCO runs.
func HCOSections(results []HCOResult) []simreport.Section {
	chart := func(measure, title, x, y string) *simreport.Chart {
		c := &simreport.Chart{Title: title, X: x, Y: y}
		for _, r := range results {
			if r.Measure == measure {
				c.Add(r.Scheme, r.X, r.Value)
			}
		}
		return c
	}
	var locality []*simreport.Chart
	for _, network := range []string{ts5kLarge.name, ts5kSmall.name} {
		c := &simreport.Chart{Title: "Distance to what is found, " + network, X: "physical hops", Y: "share of resources found within", Kind: simreport.Means}
		for _, r := range results {
			for hops, share := range r.within {
				if r.Network == network {
					c.Add(r.Scheme, float64(hops), share)
				}
			}
		}
		locality = append(locality, c)
	}
	const types, rate = "resource types in a request", "joins and departures a second"
	return []simreport.Section{
		{Title: "Locality", Text: "The paper's Figure 5. A requester that owns the type finds it at no distance.", Charts: locality},
		{Title: "Cost", Text: "Figures 6 and 7, for 1,000 requests, and Section 5.5. A message counts once, however much it carries.", Charts: []*simreport.Chart{
			chart(hcoPhysical, "Physical cost of discovery", types, "physical hops"),
			chart(hcoLogical, "Logical cost of discovery", types, "messages"),
			chart(hcoByCluster, "Cost of one report from every node", "nodes in the cluster", "messages"),
		}},
		{Title: "Churn", Text: "Figures 13 and 14 and Table 3, for 1,000 requests, without stabilisation. A request has time to try again once.", Charts: []*simreport.Chart{
			chart(hcoChurnLogical, "Logical cost of discovery", rate, "messages"),
			chart(hcoChurnLost, "Routing failures", rate, "lookups without an answer"),
			chart(hcoChurnMet, "Success, after trying again", rate, "share of requests met"),
		}},
		{Title: "Deadlines", Text: "Figure 15, on ts5k-small. Deadlines lie within a second, and the token comes once a second.", Charts: []*simreport.Chart{
			chart(hcoOverdue, "Overdue answers", "requests", "answers after the deadline"),
		}},
	}
}
