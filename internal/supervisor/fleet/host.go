package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/strict"
)

// HostVariable is the environment variable, or systemd credential, that says which
// of the fleet's hosts this machine is.
const HostVariable = "BULKHEAD_HOST"

const (
	hostFile        = "host"
	hostFileVersion = 1
	maxHostFile     = 1 << 10
)

// hostRecord is kept in the data directory, whose contents belong to one host.
type hostRecord struct {
	Version int    `json:"v"`
	Host    string `json:"host"`
}

// chooseHost leaves Host empty on a machine that is none of the hosts.
func (l *loader) chooseHost() {
	host, err := hostOf(l.Data)
	switch _, known := l.Cluster.Keys[host]; {
	case err != nil:
		l.fail(Key{"hosts"}, "%v", err)
	case known:
		l.Host = host
	case host != "":
		l.fail(Key{"hosts"}, "this machine is given as the host %q, which is not listed; %s", host, strict.Suggest(host, l.Cluster.Hosts()))
	default:
		machine, _ := os.Hostname()
		if machine, _, _ = strings.Cut(strings.ToLower(machine), "."); l.Cluster.Keys[machine] != "" {
			l.Host = machine
		}
	}
}

// CheckHostOf refuses a command that names one host and would act on another's data.
func CheckHostOf(data string) error {
	_, err := hostOf(data)
	return err
}

// hostOf returns the host that the operator names, or else the one that has run in
// the data directory, if any. It is an error for the two to differ.
func hostOf(data string) (string, error) {
	credential, _ := ReadSecret(HostVariable) // it need not be set
	named, path := cmp.Or(os.Getenv(HostVariable), credential), filepath.Join(data, hostFile)
	text, err := readText(path, maxHostFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return named, nil // whoever cannot read the directory cannot act on it either
	}
	var record hostRecord
	switch {
	case err != nil || json.Unmarshal(text, &record) != nil || record.Host == "":
		return "", fmt.Errorf("%s is damaged; remove it, and name this host with --host", path)
	case record.Version > hostFileVersion:
		return "", fmt.Errorf("%s was written by a newer release; upgrade the supervisor", path)
	case named != "" && named != record.Host:
		return "", fmt.Errorf("this machine is the host %s, and commands act only here; run this on %s, or if the host was renamed, remove %s", record.Host, named, path)
	}
	return record.Host, nil
}

// RecordHost notes in the data directory whose it is, if the fleet has hosts.
func (f *Fleet) RecordHost() error {
	if f.Cluster == nil {
		return nil
	}
	path := filepath.Join(f.Data, hostFile)
	if _, err := os.Lstat(path); err == nil {
		return nil // loading the fleet has checked it
	}
	text, _ := json.Marshal(hostRecord{hostFileVersion, f.Host}) // a number and a string
	if err := os.WriteFile(path, append(text, '\n'), 0o600); err != nil {
		return errors.Join(fmt.Errorf("record this host's name: %w", err), os.RemoveAll(path))
	}
	return nil
}

// CheckHost returns an *[Error] if the fleet has hosts and this machine is none of them.
func (f *Fleet) CheckHost() error {
	if f.Cluster == nil || f.Host != "" {
		return nil
	}
	remedy := "pass --host or set " + HostVariable
	if dir := InstallationOf(f.Path).Credentials; dir != "" {
		remedy = "write its name in " + filepath.Join(dir, HostVariable)
	}
	return Refuse([]Problem{f.Problem(Key{"hosts"}, "it is not known which host this machine is (%s); %s", strings.Join(f.Cluster.Hosts(), ", "), remedy)})
}

// Local returns the fleet with only the agents that run on this host.
func (f *Fleet) Local() *Fleet {
	local := *f
	local.Agents = slices.DeleteFunc(slices.Clone(f.Agents), func(a *Agent) bool { return a.Remote })
	return &local
}

// OtherHosts lists the fleet's hosts but this one.
func (f *Fleet) OtherHosts() []string {
	if f.Cluster == nil {
		return nil
	}
	return slices.DeleteFunc(f.Cluster.Hosts(), func(host string) bool { return host == f.Host })
}
