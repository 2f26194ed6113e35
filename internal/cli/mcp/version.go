package mcp

import (
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// firstSessionless is the version from which each request names its own, and no initialize comes first.
const firstSessionless = "2026-07-28"

// checkVersion holds each request to the rule on versions. The SDK stops doing so after the first valid one.
func (l *lines) checkVersion(request *jsonrpc.Request) *jsonrpc.Response {
	var params struct {
		Meta struct {
			Version *string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
	json.Unmarshal(request.Params, &params) // What can't be read names no version.
	version, supported := params.Meta.Version, sdk.SupportedProtocolVersions()
	inSession := l.hasSession || request.Method == "initialize" || request.Method == "ping"
	switch {
	case version != nil && slices.Contains(supported, *version) && (inSession || *version >= firstSessionless):
		l.isSessionless = l.isSessionless || !inSession
		return nil
	case version != nil:
		if !inSession {
			supported = slices.DeleteFunc(supported, func(each string) bool { return each < firstSessionless })
		}
		data, _ := json.Marshal(sdk.UnsupportedProtocolVersionData{Supported: supported, Requested: cut(*version, 100)})
		return &jsonrpc.Response{ID: request.ID, Error: &jsonrpc.Error{
			Code: sdk.CodeUnsupportedProtocolVersion, Message: "unsupported protocol version", Data: data,
		}}
	case !inSession && l.isSessionless:
		return refusal(request.ID, jsonrpc.CodeInvalidParams, "the request's _meta lacks %q", sdk.MetaKeyProtocolVersion)
	}
	return nil
}
