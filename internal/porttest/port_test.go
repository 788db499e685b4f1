package porttest

import (
	"net"
	"testing"
)

func TestAPortIsFreeForItsServerAndForNoOtherTest(t *testing.T) {
	port := Port(t)
	if reserve(t, port) == nil {
		t.Errorf("port %d was reserved twice", port)
	}
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}
