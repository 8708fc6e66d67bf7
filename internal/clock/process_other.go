//go:build !(linux && amd64)

package clock

import (
	"context"
	"errors"
	"syscall"
	"time"
)

var errSystem = errors.New("clocks are moved only on linux/amd64")

// A Process is a child whose clock can be moved. There is none on this system, so
// Follows refuses every program and the rest is never called.
type Process struct{}

func Follows(string) error                                                       { return errSystem }
func Trace(*syscall.SysProcAttr, bool)                                           {}
func Prepare(int, time.Duration) (int64, error)                                  { return 0, errSystem }
func Open(int, int64, func() int64) (*Process, error)                            { return nil, errSystem }
func (*Process) Close()                                                          {}
func (*Process) Check() error                                                    { return errSystem }
func (*Process) Set(_, _ time.Duration)                                          {}
func (*Process) Jump(context.Context, time.Duration, time.Duration, func() bool) {}
func (*Process) Wake(context.Context, time.Duration, time.Duration, func() bool) {}
func (*Process) Answering(int)                                                   {}
func (*Process) Talking() bool                                                   { return false }
func (*Process) Next() (time.Duration, bool)                                     { return 0, false }
