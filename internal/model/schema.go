package model

import (
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/adapters"
)

// schema is the JSON Schema of a tool's arguments. Map keys are encoded in order, so
// the same tools always give the same bytes.
type schema struct {
	Type       string              `json:"type"`
	Properties map[string]property `json:"properties"`
	Required   []string            `json:"required,omitempty"`
}

type property struct {
	Type        string   `json:"type"`
	Description string   `json:"description,omitempty"`
	Enum        []string `json:"enum,omitempty"`
}

func schemaOf(params []adapters.Param) schema {
	s := schema{Type: "object", Properties: make(map[string]property, len(params))}
	for _, param := range params {
		p := property{Type: string(param.Type), Description: describe(param), Enum: param.OneOf}
		if param.Type == adapters.Text {
			p.Type = "string"
		}
		s.Properties[param.Name] = p
		if !param.Optional {
			s.Required = append(s.Required, param.Name)
		}
	}
	return s
}

// describe states a parameter's limits in words. As schema keywords they would be
// compiled into a grammar by local servers, whose patterns are not RE2.
func describe(param adapters.Param) string {
	description := param.About
	if param.MaxLength > 0 {
		description += fmt.Sprintf(" (at most %d characters)", param.MaxLength)
	}
	if param.Pattern != "" {
		description += fmt.Sprintf(" (must match %s)", param.Pattern)
	}
	return strings.TrimSpace(description)
}

// functionTool is a tool as the openai and ollama APIs take it.
type functionTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  schema `json:"parameters"`
}

func functionTools(operations []adapters.Operation) []functionTool {
	tools := make([]functionTool, len(operations))
	for i, operation := range operations {
		tools[i] = functionTool{"function", function{operation.Name, operation.About, schemaOf(operation.Params)}}
	}
	return tools
}
