// Package hostlist reads a CSV or TSV file with a row for each host, as
// spreadsheets save it. The file docs/inventories.md lists the headers.
package hostlist
