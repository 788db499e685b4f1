//go:build real

package model

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	ggufWidth     = 64
	ggufAlignment = 32
	endToken      = 2
)

// GGUF's value types.
const (
	ggufUint32  uint32 = 4
	ggufInt32   uint32 = 5
	ggufFloat32 uint32 = 6
	ggufString  uint32 = 8
	ggufArray   uint32 = 9
)

// section is the metadata or the tensor list of a GGUF file.
type section struct {
	bytes.Buffer
	entries uint64
}

func put[T uint32 | uint64 | float32 | []int32 | []float32 | []uint64](s *section, value T) {
	_ = binary.Write(s, binary.LittleEndian, value) // a buffer does not fail
}

func (s *section) text(value string) {
	put(s, uint64(len(value)))
	s.WriteString(value)
}

func (s *section) entry(name string, kind uint32) *section {
	s.entries++
	s.text(name)
	put(s, kind)
	return s
}

func (s *section) array(name string, kind uint32, length int) *section {
	put(s.entry(name, ggufArray), kind)
	put(s, uint64(length))
	return s
}

func (s *section) align() { s.Write(make([]byte, (ggufAlignment-s.Len()%ggufAlignment)%ggufAlignment)) }

// writeParrot writes a llama model that answers everything with the same pieces of
// text, each of them one token, and then stops or starts again. Its one block is all
// zeros, so the next token depends only on the last.
func writeParrot(t *testing.T, pieces []string, endless bool) string {
	t.Helper()
	tokens, kinds := []string{"<unk>", "<s>", "</s>", "▁"}, []int32{2, 3, 3, 1}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, 6)
	}
	first := len(tokens)
	for _, piece := range pieces {
		tokens, kinds = append(tokens, strings.ReplaceAll(piece, " ", "▁")), append(kinds, 1)
	}
	// Dimension i of the state means that i pieces have been said.
	embedding, output := make([]float32, len(tokens)*ggufWidth), make([]float32, len(tokens)*ggufWidth)
	for token := range tokens {
		embedding[token*ggufWidth+max(token-first+1, 0)] = 1
	}
	for i := range pieces {
		output[(first+i)*ggufWidth+i] = 10
	}
	last := endToken
	if endless {
		last = first
	}
	output[last*ggufWidth+len(pieces)] = 10

	metadata := parrotMetadata(tokens, kinds)
	tensors, weights := parrotTensors(embedding, output)
	var file section
	file.WriteString("GGUF")
	put(&file, uint32(3))
	put(&file, []uint64{tensors.entries, metadata.entries})
	file.Write(metadata.Bytes())
	file.Write(tensors.Bytes())
	file.align()
	file.Write(weights.Bytes())
	path := filepath.Join(t.TempDir(), "parrot.gguf")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func parrotMetadata(tokens []string, kinds []int32) *section {
	s := &section{}
	s.entry("general.architecture", ggufString).text("llama")
	s.entry("tokenizer.ggml.model", ggufString).text("llama")
	for name, value := range map[string]uint32{
		"general.file_type": 0, "llama.context_length": 8192, "llama.block_count": 1,
		"llama.embedding_length": ggufWidth, "llama.feed_forward_length": ggufWidth, "llama.rope.dimension_count": ggufWidth,
		"llama.attention.head_count": 1, "llama.attention.head_count_kv": 1,
		"tokenizer.ggml.unknown_token_id": 0, "tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": endToken,
	} {
		put(s.entry(name, ggufUint32), value)
	}
	put(s.entry("llama.attention.layer_norm_rms_epsilon", ggufFloat32), float32(1e-5))
	put(s.array("tokenizer.ggml.token_type", ggufInt32, len(kinds)), kinds)
	put(s.array("tokenizer.ggml.scores", ggufFloat32, len(tokens)), make([]float32, len(tokens)))
	s.array("tokenizer.ggml.tokens", ggufString, len(tokens))
	for _, token := range tokens {
		s.text(token)
	}
	return s
}

func parrotTensors(embedding, output []float32) (list, weights *section) {
	list, weights = &section{}, &section{}
	add := func(name string, values []float32) {
		shape := []uint64{ggufWidth}
		if rows := len(values) / ggufWidth; rows > 1 {
			shape = append(shape, uint64(rows))
		}
		put(list.entry(name+".weight", uint32(len(shape))), shape)
		put(list, uint32(0)) // 32-bit floats
		put(list, uint64(weights.Len()))
		put(weights, values)
		weights.align()
	}
	ones := make([]float32, ggufWidth)
	for i := range ones {
		ones[i] = 1
	}
	add("token_embd", embedding)
	add("output", output)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		add(name, ones)
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		add("blk.0."+name, make([]float32, ggufWidth*ggufWidth))
	}
	return list, weights
}
