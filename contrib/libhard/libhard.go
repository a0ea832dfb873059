//go:build libhard

// Libhard is the C library, whose manual is hard.h. The Makefile builds it.
//
// This file only carries values across the border; package calls does the work.
package main

/*
#include <stdlib.h>
#include <string.h>
#include "hard.h"

// With these the exported functions have the header's types, which the compiler then checks.
typedef const char hard_text;
typedef const char *const hard_texts;
*/
import "C"

import (
	"unsafe"

	"github.com/gohard/go-hard/contrib/libhard/internal/calls"
)

var library calls.Library

func main() {}

// text copies a string, or enough of one that is too long for that to be noticed.
func text(s *C.hard_text) string {
	if s == nil {
		return ""
	}
	return C.GoStringN(s, C.int(C.strnlen(s, calls.MaxText+1)))
}

func answer(json **C.char, call func() (calls.Reply, error)) C.int {
	code, text := calls.Answer(json != nil, call)
	if json != nil {
		*json = C.CString(text)
	}
	return C.int(code)
}

// answerWithHandle is answer, for a call that makes a handle.
func answerWithHandle(to *C.uint64_t, json **C.char, call func() (calls.Handle, calls.Reply, error)) C.int {
	return answer(json, func() (calls.Reply, error) {
		if to == nil {
			return nil, calls.ErrNoPlace
		}
		*to = 0
		handle, reply, err := call()
		*to = C.uint64_t(handle)
		return reply, err
	})
}

//export hard_open
func hard_open(config *C.hard_text, node *C.hard_node, json **C.char) C.int {
	return answerWithHandle(node, json, func() (calls.Handle, calls.Reply, error) { return library.Open(text(config)) })
}

//export hard_leave
func hard_leave(node C.hard_node, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return nil, library.Leave(calls.Handle(node)) })
}

//export hard_close
func hard_close(node C.hard_node, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return nil, library.Close(calls.Handle(node)) })
}

//export hard_find
func hard_find(node C.hard_node, request, options *C.hard_text, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return library.Find(calls.Handle(node), text(request), text(options)) })
}

//export hard_reserve
func hard_reserve(node C.hard_node, request, options *C.hard_text, lease *C.hard_lease, json **C.char) C.int {
	return answerWithHandle(lease, json, func() (calls.Handle, calls.Reply, error) {
		return library.Reserve(calls.Handle(node), text(request), text(options))
	})
}

//export hard_adopt
func hard_adopt(node C.hard_node, secret *C.hard_text, lease *C.hard_lease, json **C.char) C.int {
	return answerWithHandle(lease, json, func() (calls.Handle, calls.Reply, error) { return library.Adopt(calls.Handle(node), text(secret)) })
}

//export hard_grow
func hard_grow(lease C.hard_lease, request, options *C.hard_text, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return library.Grow(calls.Handle(lease), text(request), text(options)) })
}

//export hard_shrink
func hard_shrink(lease C.hard_lease, ids *C.hard_texts, count C.size_t, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) {
		if ids == nil {
			count = 0
		}
		return library.Shrink(calls.Handle(lease), uint64(count), func(i int) string { return text((*C.hard_text)(unsafe.Slice(ids, count)[i])) })
	})
}

//export hard_describe
func hard_describe(lease C.hard_lease, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return library.Describe(calls.Handle(lease)) })
}

//export hard_valid
func hard_valid(lease C.hard_lease) C.int {
	if library.Valid(calls.Handle(lease)) {
		return 1
	}
	return 0
}

//export hard_lost_fd
func hard_lost_fd(lease C.hard_lease) C.int {
	return C.int(library.LostDescriptor(calls.Handle(lease)))
}

//export hard_release
func hard_release(lease C.hard_lease, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return nil, library.Release(calls.Handle(lease)) })
}

//export hard_detach
func hard_detach(lease C.hard_lease, json **C.char) C.int {
	return answer(json, func() (calls.Reply, error) { return nil, library.Detach(calls.Handle(lease)) })
}

//export hard_free
func hard_free(json *C.char) { C.free(unsafe.Pointer(json)) }
