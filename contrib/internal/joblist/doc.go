// Package joblist reads a CSV or TSV file with a row for each job, as spreadsheets
// save it. The file docs/packing.md lists the headers.
package joblist
