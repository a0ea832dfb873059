// Package simreport writes the results of simulations as one self-contained HTML page of
// plots and tables, or as CSV.
package simreport
