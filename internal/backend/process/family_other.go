//go:build !linux

package process

import (
	"iter"
	"os"
	"syscall"
)

// Only Linux shows processes cheaply and lets a supervisor adopt orphans. Elsewhere, a
// program's family is its process group.

func executable() (string, error) { return os.Executable() }

func adopt() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func descendants(int) iter.Seq[int] { return func(func(int) bool) {} }

func children(int) []int { return nil }

func running(int) bool { return false }

func threads(int) []string { return nil }

func readProc(string) []byte { return nil }
