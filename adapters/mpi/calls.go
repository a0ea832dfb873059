//go:build mpi

package mpi

/*
#include <sched.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

func failure(call string, code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return fmt.Errorf("%s: %s", call, C.GoStringN(&text[0], length))
}

// running reports whether MPI has been started, and fails if it has ended.
func running() (bool, error) {
	var started, ended C.int
	C.MPI_Initialized(&started)
	C.MPI_Finalized(&ended)
	if ended != 0 {
		return false, errors.New("MPI has been finalised, and a process cannot start it again")
	}
	return started != 0, nil
}

func threadSafe() bool {
	var level C.int
	C.MPI_Query_thread(&level)
	return level >= C.MPI_THREAD_MULTIPLE
}

// start starts MPI. It must be ended by the same thread, so one is kept for that.
func start() (end func() error, err error) {
	results, ending := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := failure("MPI_Init_thread", C.hard_init())
		if results <- err; err == nil {
			<-ending
			results <- failure("MPI_Finalize", C.MPI_Finalize())
		}
	}()
	return func() error {
		close(ending)
		return <-results
	}, <-results
}

func worldHandle() int { return int(C.hard_world_handle()) }

func yieldCore() { C.sched_yield() }

// A comm lives in C's memory, since MPI keeps pointers into it between calls.
type comm struct{ c *C.hard_comm }

func openComm(handle int) (_ comm, rank, size int, err error) {
	c := (*C.hard_comm)(C.malloc(C.sizeof_hard_comm))
	if err := failure("duplicating the communicator", C.hard_open(c, C.int(handle), maxFrame)); err != nil {
		C.free(unsafe.Pointer(c))
		return comm{}, 0, 0, err
	}
	return comm{c}, int(c.rank), int(c.size), nil
}

// ring ends a receive that waits, or else the next one.
func (m comm) ring() { C.hard_ring(m.c) }

// receive returns a nil frame if none has arrived. If told to wait, it does so
// in C, where a nap costs far less than one that wakes Go's scheduler. One
// goroutine at a time may call it.
func (m comm) receive(wait bool) (rank, tag int, frame []byte, err error) {
	var code C.int
	if wait {
		code = C.hard_rest(m.c, C.int(longNap.Milliseconds()))
	} else {
		code = C.hard_poll(m.c)
	}
	if err := failure("MPI_Test", code); err != nil || m.c.source < 0 {
		return 0, 0, nil, err
	}
	frame = append([]byte{}, unsafe.Slice((*byte)(unsafe.Pointer(m.c.inbox)), m.c.length)...)
	return int(m.c.source), int(m.c.tag), frame, failure("MPI_Irecv", C.hard_post(m.c))
}

func (m comm) send(rank, tag int, frame []byte) (op, bool) {
	p := C.hard_send(m.c, C.int(rank), C.int(tag), unsafe.Pointer(unsafe.SliceData(frame)), C.int(len(frame)))
	return op{p}, p != nil
}

func (m comm) barrier() (op, bool) {
	p := C.hard_barrier(m.c)
	return op{p}, p != nil
}

func (m comm) close() error {
	defer C.free(unsafe.Pointer(m.c))
	return failure("MPI_Comm_free", C.hard_close(m.c))
}

type op struct{ p *C.hard_op }

// finish must not be called again once it has reported done.
func (o op) finish() (done, ok bool) {
	state := C.hard_finish(o.p)
	return state != 0, state > 0
}
