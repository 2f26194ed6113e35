// Vsockecho runs inside a test's guest. It accepts one call on the lane's port, and prints what it is sent.
package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func main() {
	listener, _ := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
	unix.Bind(listener, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: 52})
	unix.Listen(listener, 1)
	os.WriteFile("/listening", nil, 0o644)
	call, _, _ := unix.Accept(listener)
	stream := os.NewFile(uintptr(call), "vsock")
	fmt.Fprintln(stream, "question")
	io.Copy(os.Stdout, stream)
}
