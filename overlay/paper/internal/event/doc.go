// Package event holds the messages that the paper's strategies exchange, and the
// records that they store. A field may be added, but never renumbered, retyped or
// reused.
package event

//go:generate sh -c "cd ../../../.. && protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size overlay/paper/internal/event/*.proto"
