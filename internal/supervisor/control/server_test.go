package control

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, data string) (client net.Conn, server *net.UnixConn) {
	listener, err := listen(data)
	must(t, err)
	must(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	defer listener.Close()
	client, err = socket(data).dial()
	must(t, err)
	t.Cleanup(func() { client.Close() })
	server, err = listener.AcceptUnix()
	must(t, err)
	return client, server
}

func TestTheKernelNamesTheCallerOnAPrivateSocket(t *testing.T) {
	data := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	must(t, os.Mkdir(data, 0o700))
	for range 2 { // the second time, a dead socket is in the way
		_, server := connect(t, data)
		caller, err := peerOf(server)
		server.Close()
		if err != nil || caller != (peer{uid: os.Geteuid(), pid: os.Getpid()}) {
			t.Errorf("got %+v, %v", caller, err)
		}
	}
	if info, err := os.Stat(filepath.Join(data, socketName)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
}

func TestOnlyTheOwnerAndRootAreServed(t *testing.T) {
	const owner = 1000
	for uid, want := range map[int]bool{0: true, owner: true, owner + 1: false} {
		if err := (peer{uid: uid, pid: os.Getpid()}).allowed(owner); (err == nil) != want {
			t.Errorf("uid %d got %v", uid, err)
		}
	}
}

func TestADescendantIsRefusedThoughItSharesTheUser(t *testing.T) {
	// The shell is a child, and prints the id of a grandchild that lasts until its input ends.
	shell := exec.Command("sh", "-c", `sh -c 'echo $$; read line'; true`)
	in, err := shell.StdinPipe()
	must(t, err)
	out, err := shell.StdoutPipe()
	must(t, err)
	must(t, shell.Start())
	var grandchild int
	must(t, json.NewDecoder(out).Decode(&grandchild))
	const owner = 1000
	for _, pid := range []int{shell.Process.Pid, grandchild} {
		if err := (peer{uid: owner, pid: pid}).allowed(owner); !errors.Is(err, errDescendant) {
			t.Errorf("got %v", err)
		}
	}
	must(t, errors.Join(in.Close(), shell.Wait()))
}

func TestABadRequestGetsAClearAnswer(t *testing.T) {
	for text, words := range map[string]string{"status\n": "not JSON", `{"version":2}`: "different releases"} {
		client, server := connect(t, t.TempDir())
		go serve(t.Context(), server, nil)
		_, err := client.Write([]byte(text))
		must(t, err)
		var answered response
		must(t, json.NewDecoder(client).Decode(&answered))
		if !strings.Contains(answered.Error, words) {
			t.Errorf("%q got %+v", text, answered)
		}
	}
}
