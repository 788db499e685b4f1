//go:build real

package model

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/porttest"
)

const realContext = 2048

// Both servers find tool calls by reading the model's template, so these have the
// usual <tool_call> form.
const (
	jinjaTemplate = `{%- if tools %}<|im_start|>system
<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools><|im_end|>
{% endif %}{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.content %}{{ m.content }}{% endif %}{% if m.tool_calls %}{% for c in m.tool_calls %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}{% endif %}<|im_end|>
{% endfor %}{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}`
	ollamaTemplate = `{{ range .Tools }}{{ . }}{{ end }}{{ range .Messages }}{{ .Role }}: {{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}
{{ end }}assistant:`
)

// run keeps a server running until the test ends, and returns once ready gives 200.
func run(t *testing.T, server *exec.Cmd, ready string) {
	t.Helper()
	var output bytes.Buffer
	server.Stdout, server.Stderr = &output, &output
	// A group of its own, because Ollama starts a process for each model.
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(ended)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		if <-ended; t.Failed() {
			t.Logf("%s said:\n%s", server.Path, output.Bytes()[max(output.Len()-2000, 0):])
		}
	})
	for deadline := time.After(3 * time.Minute); ; {
		if response, err := http.Get(ready); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return
			}
		}
		select {
		case <-ended:
			t.Fatal("the server stopped")
		case <-deadline:
			t.Fatal("the server did not become ready")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func startLlama(t *testing.T, gguf string) (url string) {
	t.Helper()
	port := fmt.Sprint(porttest.Port(t))
	url = "http://127.0.0.1:" + port
	run(t, exec.Command("llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", port, "--api-key", testKey,
		"-c", fmt.Sprint(realContext), "-np", "1", "-t", "1", "--jinja", "--chat-template", jinjaTemplate), url+"/health")
	return url
}

// startOllama returns the server's URL, and a function that adds a model to it.
func startOllama(t *testing.T) (url string, create func(t *testing.T, name, gguf string)) {
	t.Helper()
	url = "http://" + porttest.Address(t)
	home := t.TempDir()
	ollama := func(args ...string) *exec.Cmd {
		command := exec.Command("ollama", args...)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "OLLAMA_HOST=" + url, "OLLAMA_NO_CLOUD=1"}
		return command
	}
	run(t, ollama("serve"), url)
	return url, func(t *testing.T, name, gguf string) {
		t.Helper()
		modelfile := filepath.Join(filepath.Dir(gguf), "Modelfile")
		text := fmt.Sprintf("FROM %s\nPARAMETER num_thread 1\nTEMPLATE \"\"\"%s\"\"\"\n", gguf, ollamaTemplate)
		if err := os.WriteFile(modelfile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := ollama("create", name, "-f", modelfile).CombinedOutput(); err != nil {
			t.Fatalf("ollama create: %v\n%s", err, output)
		}
	}
}
