// Command racy has a data race. It uses only the standard library, which keeps its build short.
package main

import (
	"os"
	"syscall"
)

var count int

func main() {
	done := make(chan struct{})
	go func() {
		count++
		close(done)
	}()
	count++
	<-done
	// Another program does the work of a controller.
	panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
