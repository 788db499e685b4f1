package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxSecretBytes = 64 << 10

	secretRemedy  = `holds only the name of an environment variable or systemd credential, in capitals, such as "CHAT_TOKEN"`
	secretWritten = "this looks like a secret's value, so it is not shown; `secret` " + secretRemedy
)

var (
	secretName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,63}$`)
	// A long run of capitals with digits in it is a key, though it could be a name.
	keyLike    = regexp.MustCompile(`[A-Z0-9]{20}`)
	secretLine = regexp.MustCompile(`\bsecret\s*=`)
)

func (l *loader) secret(key Key, name string) string {
	if name != "" && (!secretName.MatchString(name) || keyLike.MatchString(name) && strings.ContainsAny(name, "0123456789")) {
		l.fail(key, "%s", secretWritten)
	}
	return name
}

// ReadSecret returns the systemd credential of that name, or else the environment
// variable, for handing to the one agent that it belongs to.
func ReadSecret(name string) (string, error) {
	var credential []byte
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		var err error
		if credential, err = readText(filepath.Join(dir, name), maxSecretBytes); errors.Is(err, fs.ErrNotExist) {
			credential, err = readText(filepath.Join(dir, credentialPrefix+name), maxSecretBytes)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("the credential %s cannot be read: %w", name, err)
		}
	}
	value := strings.TrimSpace(cmp.Or(string(credential), os.Getenv(name)))
	if value == "" {
		return "", fmt.Errorf("the secret %s is not set; export that environment variable, or give the unit a LoadCredential of that name", name)
	}
	if len(value) > maxSecretBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("the secret %s must be one line of at most %d KiB, with no control characters", name, maxSecretBytes>>10)
	}
	return value, nil
}

// readSecret is [ReadSecret], with an error that says where an installed fleet keeps it.
func (f *Fleet) readSecret(name string) (string, error) {
	value, err := ReadSecret(name)
	if dir := InstallationOf(f.Path).Credentials; err != nil && dir != "" {
		err = fmt.Errorf("%w (the unit loads it from %s)", err, filepath.Join(dir, name))
	}
	return value, err
}

// MissingSecrets names each secret that this host needs and that cannot be read.
func (f *Fleet) MissingSecrets() []Problem {
	var missing []Problem
	seen := map[string]bool{"": true}
	try := func(name string, key Key) {
		if seen[name] {
			return
		}
		seen[name] = true
		if _, err := f.readSecret(name); err != nil {
			missing = append(missing, f.Problem(key, "%v", err))
		}
	}
	for _, agent := range f.Local().Agents {
		try(agent.ModelSecret, Key{"models", agent.ModelKey, "secret"})
		try(agent.Secret, AgentKey(agent.Name, "secret"))
	}
	if f.Host != "" {
		if _, err := f.HostKey(); err != nil {
			missing = append(missing, f.Problem(Key{"cluster", "secret"}, "%v", err))
		}
	}
	return missing
}

// CheckSecrets returns the [Fleet.MissingSecrets] as an *[Error].
func (f *Fleet) CheckSecrets() error { return Refuse(f.MissingSecrets()) }
