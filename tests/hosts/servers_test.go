//go:build real

package hosts

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/fleettest"
	"github.com/bulkhead/bulkhead/internal/porttest"
)

// node is one nats-server process.
type node struct {
	t            *testing.T
	name, dir    string
	client, peer string // addresses
	process      *exec.Cmd
}

const nodeConfig = `server_name: %[1]s
listen: %[2]q
log_file: "%[1]s.log"
max_payload: 2MB
tls { cert_file: "cert.pem", key_file: "key.pem", timeout: 30 }
authorization { timeout: 30 }
jetstream { store_dir: %[1]q, sync_interval: always }
cluster {
  name: test
  listen: %[3]q
  routes: [%[4]s]
  tls { cert_file: "cert.pem", key_file: "key.pem", ca_file: "cert.pem", timeout: 30 }
}
accounts {
  include "bulkhead.conf"
}
`

// newNodes configures three servers in dir, which must have bulkhead.conf when they start.
func newNodes(t *testing.T, dir string) (nodes []*node) {
	// This is the version in go.mod.
	if out, err := exec.Command("go", "build", "-o", dir, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("build nats-server: %v\n%s", err, out)
	}
	var routes []string
	for i := range 3 {
		n := &node{t: t, name: fmt.Sprint("node", i), dir: dir, client: porttest.Address(t), peer: porttest.Address(t)}
		nodes, routes = append(nodes, n), append(routes, fmt.Sprintf("%q", "nats://"+n.peer))
		t.Cleanup(n.finish)
	}
	for _, n := range nodes {
		config := fmt.Appendf(nil, nodeConfig, n.name, n.client, n.peer, strings.Join(routes, ", "))
		must(t, os.WriteFile(filepath.Join(dir, n.name+".conf"), config, 0o600))
	}
	return nodes
}

func (n *node) start() {
	n.process = exec.Command(filepath.Join(n.dir, "nats-server"), "-c", n.name+".conf")
	n.process.Dir, n.process.Stderr = n.dir, os.Stderr
	must(n.t, n.process.Start())
	fleettest.Eventually(n.t, n.name+" to listen", func() bool {
		conn, err := net.Dial("tcp", n.client)
		return err == nil && conn.Close() == nil
	})
}

func (n *node) kill() {
	if n.process != nil {
		must(n.t, n.process.Process.Kill())
		_ = n.process.Wait() // it was killed
		n.process = nil
	}
}

func (n *node) finish() {
	n.kill()
	if log, _ := os.ReadFile(filepath.Join(n.dir, n.name+".log")); n.t.Failed() {
		n.t.Logf("%s:\n%s", n.name, log[max(0, len(log)-2000):])
	}
}

// newCertificate writes cert.pem and key.pem for loopback, and returns the first.
func newCertificate(t *testing.T, dir string) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), text, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return string(text)
}
