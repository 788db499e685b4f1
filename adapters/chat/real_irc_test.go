//go:build real

package chat_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/adapters"
	"github.com/bulkhead/bulkhead/internal/porttest"
)

// certify writes cert.pem and key.pem for 127.0.0.1, and returns the certificate.
func (l lab) certify() []byte {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	self := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	self.Subject.CommonName = "irc.test"
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, self, self, key.Public(), key))})
	l.write("cert.pem", string(cert))
	l.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
	return cert
}

// chatter is a person on IRC.
type chatter struct {
	t     *testing.T
	conn  net.Conn
	lines *bufio.Scanner
}

func joinIRC(t *testing.T, port int, nick string) chatter {
	conn := must(dialPort(port)(t.Context()))
	t.Cleanup(func() { conn.Close() })
	c := chatter{t, conn, bufio.NewScanner(conn)}
	c.say("NICK " + nick + "\r\nUSER u 0 * :A person")
	c.await(" 001 ")
	c.say("JOIN #team")
	c.await(" 366 ")
	return c
}

func (c chatter) say(line string) { must(fmt.Fprint(c.conn, line+"\r\n")) }

// await returns what follows marker in the next line that has it.
func (c chatter) await(marker string) string {
	c.t.Helper()
	_ = c.conn.SetReadDeadline(time.Now().Add(time.Minute))
	for c.lines.Scan() {
		if token, ok := strings.CutPrefix(c.lines.Text(), "PING"); ok {
			c.say("PONG" + token)
		}
		if _, rest, ok := strings.Cut(c.lines.Text(), marker); ok {
			return rest
		}
	}
	c.t.Fatalf("no line with %q: %v", marker, c.lines.Err())
	return ""
}

// settle returns once the server has dealt with all that was said.
func (c chatter) settle() {
	c.say("PING settled")
	c.await("settled")
}

const ngircdConf = `[Global]
Name = irc.test
Info = test
Listen = 127.0.0.1
Ports = %d
MotdPhrase = hello
[Limits]
MaxConnectionsIP = 0
MaxPenaltyTime = 0
[Options]
DNS = no
Ident = no
PAM = no
[SSL]
CertFile = $DIR/cert.pem
KeyFile = $DIR/key.pem
Ports = %d
`

func TestRealNgIRCd(t *testing.T) {
	l, plain, secure := newLab(t), porttest.Port(t), porttest.Port(t)
	roots, conf := l.certify(), l.write("ngircd.conf", fmt.Sprintf(ngircdConf, plain, secure))
	stop := l.run("ngircd", "-n", "-f", conf)
	awaitPort(t, plain)
	alice, team := joinIRC(t, plain, "alice"), adapters.Event{Room: "#team"}

	wantError(t, startReal(t, "ircs", secure, "", roots, ircTable).Probe(t.Context()), "trust_nicks")
	wantError(t, startReal(t, "ircs", secure, "", newLab(t).certify(), ircTable).Probe(t.Context()), "certificate")

	a := startReal(t, "ircs", secure, "", roots, "trust_nicks = true\nnick = 'bot'\nusers = ['alice', 'gone']\nrooms = ['#team']")
	if err := a.Probe(t.Context()); err != nil {
		t.Fatal(err)
	}
	a.answer(team, "a title\r\nQUIT")
	alice.await(":bot!") // the probe has let go of the nick
	equal(t, []string{alice.await("PRIVMSG #team :"), alice.await("PRIVMSG #team :")}, "a title", "QUIT")

	alice.say("PRIVMSG #team :small talk\r\nNOTICE bot :a notice\r\nPRIVMSG #team :bot: a question\r\nPRIVMSG bot :in private")
	heard := a.hear("a question", "in private")
	long := strings.Repeat("語", 190)
	a.answer(heard[0], long)
	equal(t, []string{alice.await("#team :alice: ") + alice.await("#team :alice: ")}, long)
	a.answer(heard[1], "for you")
	equal(t, []string{alice.await("PRIVMSG alice :")}, "for you")
	wantOutcome(t, a.Reply(t.Context(), replyTo(adapters.Event{Room: "gone"}, "anyone?")), adapters.Rejected)

	stop()
	l.run("ngircd", "-n", "-f", conf)
	awaitPort(t, plain)
	alice = joinIRC(t, plain, "alice")
	joinIRC(t, plain, "bot") // the nick is now taken
	a.answer(team, "back again")
	alice.await(":bot1!")
	equal(t, []string{alice.await("PRIVMSG #team :")}, "back again")
}

const inspircdConf = `<server name="irc.test" description="test" network="test">
<path moduledir="%s/lib/inspircd/modules" datadir="$DIR" runtimedir="$DIR" logdir="$DIR" configdir="$DIR">
<module name="ssl_gnutls"><module name="cap"><module name="sasl"><module name="spanningtree">
<module name="services_account"><module name="ircv3_accounttag"><module name="ircv3_ctctags"><module name="botmode">
<module name="chanhistory"><module name="ircv3_batch">
<sslprofile name="tls" provider="gnutls" certfile="cert.pem" keyfile="key.pem" dhfile="" hash="sha256">
<bind address="127.0.0.1" port="%d" type="clients">
<bind address="127.0.0.1" port="%d" type="clients" sslprofile="tls">
<bind address="127.0.0.1" port="%d" type="servers">
<connect allow="*" localmax="20" globalmax="20" resolvehostnames="no" commandrate="100000">
<dns server="127.0.0.1">
<link name="services.test" ipaddr="127.0.0.1" port="1" allowmask="127.0.0.1" sendpass="link" recvpass="link">
<uline server="services.test">
<sasl target="services.test" requiressl="no">
`

const athemeConf = `serverinfo { name = "services.test"; desc = "test"; numeric = "00A"; recontime = 1; netname = "test";
  adminname = "test"; adminemail = "test@example.org"; auth = none; casemapping = rfc1459; maxlogins = 5; maxusers = 5; };
uplink "irc.test" { host = "127.0.0.1"; port = %d; password = "link"; };
nickserv { nick = "NickServ"; user = "NickServ"; host = "services.test"; real = "Nicks"; };
saslserv { nick = "SaslServ"; user = "SaslServ"; host = "services.test"; real = "Logins"; };
`

// startInspIRCd starts InspIRCd with Atheme's services.
func startInspIRCd(l lab) (plain, secure int) {
	plain, secure, link := porttest.Port(l.t), porttest.Port(l.t), porttest.Port(l.t)
	prefix := filepath.Dir(filepath.Dir(l.program("inspircd")))
	l.run("inspircd", "--nofork", "--nopid", "--config", l.write("inspircd.conf", fmt.Sprintf(inspircdConf, prefix, plain, secure, link)))
	awaitPort(l.t, link)
	modules := must(filepath.Glob(prefix + "/lib/*/atheme/modules"))[0]
	l.t.Setenv("LD_LIBRARY_PATH", modules+"/../..") // the package is unpacked, not installed
	conf := ""
	for _, module := range []string{
		"transport/rfc1459", "protocol/base36uid", "protocol/inspircd", "backend/corestorage", "backend/opensex", "crypto/pbkdf2v2",
		"nickserv/main", "nickserv/register", "saslserv/main", "saslserv/plain",
	} {
		conf += fmt.Sprintf("loadmodule %q;\n", modules+"/"+module)
	}
	l.write("services.db", "DBV 12\n")
	l.run("atheme-services", "-n", "-c", l.write("atheme.conf", conf+fmt.Sprintf(athemeConf, link)), "-D", l.dir, "-l", l.dir+"/atheme.log", "-p", l.dir+"/atheme.pid")
	return plain, secure
}

func (c chatter) register(password string) {
	c.t.Helper()
	eventually(c.t, func() error {
		if c.say("ISON NickServ"); !strings.Contains(c.await(" 303 "), "NickServ") {
			return errors.New("the services have not linked")
		}
		return nil
	})
	c.say("PRIVMSG NickServ :REGISTER " + password + " someone@example.org")
	c.await(" 900 ")
}

func TestRealInspIRCdWithSASL(t *testing.T) {
	const password = "correct-horse-battery"
	l := newLab(t)
	roots := l.certify()
	plain, secure := startInspIRCd(l)
	founder := joinIRC(t, plain, "robot")
	founder.register(password)
	founder.say("MODE #team +H 10:1h")
	founder.say("PRIVMSG #team :bot: the channel replays this to whoever joins")
	founder.settle()
	alice := joinIRC(t, plain, "alice")
	alice.register(password + "2")
	table := ircTable + "account = 'robot'"

	wantError(t, startReal(t, "ircs", secure, "a-wrong-password", roots, table).Probe(t.Context()), "did not accept the login")
	a := startReal(t, "ircs", secure, password, roots, table)
	a.answer(adapters.Event{Room: "#team"}, "hello")
	alice.say("WHOIS bot")
	equal(t, strings.Fields(alice.await(" 330 "))[1:3], "bot", "robot")

	alice.say("NICK ali")
	alice.await("NICK")
	impostor := joinIRC(t, plain, "alice")
	impostor.say("PRIVMSG bot :it is me")
	impostor.settle()
	alice.say("PRIVMSG bot :really me")
	event := a.hear("really me")[0]
	equal(t, a.strangers, "guest:alice")
	a.answer(event, "for you")
	equal(t, []string{alice.await("PRIVMSG ali :")}, "for you")

	alice.say("NICK away")
	alice.await("NICK")
	impostor.say("NICK ali")
	impostor.settle()
	wantOutcome(t, a.Reply(t.Context(), replyTo(event, "for Alice alone")), adapters.Rejected)
}
