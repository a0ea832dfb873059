// Package wire holds the messages and records of the guided strategy.
package wire

//go:generate sh -c "cd ../../../.. && protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size overlay/guided/internal/wire/*.proto"
