// Package querytest checks fits by brute force, and makes random systems and
// requests to check them on.
//
// It reads requests with the same parser as package query, and shares nothing
// else with it: conditions, rules and distances are worked out here again, as
// plainly as they can be, from the manual.
package querytest
