package recipes

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/bulkhead/bulkhead/internal/supervisor/fleet"
)

//go:embed templates samples
var files embed.FS

// Text returns the fleet file.
func (d *Draft) Text() ([]byte, error) {
	templates, err := template.New("").Funcs(template.FuncMap{"q": quote}).ParseFS(files, "templates/*.toml")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = templates.ExecuteTemplate(&text, d.Recipe+".toml", d)
	return text.Bytes(), err
}

// Folder returns the pin of the sample folder.
func (d *Draft) Folder() string { return cmp.Or(d.Installation.Folders, ".") + "/" + d.recipe.folder }

// quote writes a TOML string, which is a JSON one but for DEL.
func quote(s string) (string, error) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(s)
	return strings.ReplaceAll(strings.TrimSpace(quoted.String()), "\x7f", `\u007f`), err
}

// Write creates the fleet file at path and, unless it exists, the sample folder
// beside it. It returns what it created.
func (d *Draft) Write(path string) (created []string, err error) {
	d.Installation = fleet.InstallationOf(path)
	text, err := d.Text()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if dir := d.Installation.Credentials; dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if err := create(path, text); err != nil {
		return nil, err
	}
	folder := filepath.Join(cmp.Or(d.Installation.Folders, filepath.Dir(path)), d.recipe.folder)
	if _, err := os.Lstat(folder); err == nil {
		return []string{path}, nil
	}
	if err := d.writeSamples(folder); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return []string{path, folder + "/"}, nil
}

// Vacant returns an error unless path can be the name of a new file.
func Vacant(path string) error {
	switch info, err := os.Lstat(path); {
	case path == "", strings.HasSuffix(path, "/"), err == nil && info.IsDir():
		return fmt.Errorf("-f names the file to write, not its folder; try -f %s", filepath.Join(path, "fleet.toml"))
	case err == nil:
		return fmt.Errorf("%s exists already, and is left as it is; work in another folder, or name a new file with -f", path)
	}
	return nil
}

func create(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return Vacant(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// writeSamples gives the folder to the agents' user under root, whose umask might
// otherwise shut them out.
func (d *Draft) writeSamples(folder string) error {
	samples, err := fs.Sub(files, "samples/"+d.recipe.folder)
	if err != nil {
		return err
	}
	if err := os.CopyFS(folder, samples); err != nil {
		return err
	}
	uid, gid, known := fleet.LookUpUser(cmp.Or(d.Installation.User, fleet.DefaultUser))
	if os.Geteuid() != 0 || !known {
		return nil
	}
	return fs.WalkDir(samples, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(filepath.Join(folder, name), uid, gid)
	})
}
