// Package wire holds the messages of the hco and sword strategies.
package wire

//go:generate sh -c "cd ../../../../.. && protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size contrib/strategy/hco/internal/wire/*.proto"
