// Package bolt keeps a node's state in a folder, in a bbolt file.
//
// Every record has a checksum and every table a tally, so both changed and
// missing records are found. A damaged file is never handed to bbolt: Open
// copies what is intact to a new file, keeps the old one beside it, and leaves
// Scan to say which tables were hit.
//
// While a store is open, its latest batches may be in a journal beside the file.
package bolt
