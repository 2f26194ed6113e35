package mcp

import (
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// batchVersion is the one version of the protocol in which a server must take JSON-RPC batches.
const batchVersion = "2025-03-26"

// A batch gathers the replies to the requests of one line.
type batch struct {
	mu      sync.Mutex
	awaited int
	replies []json.RawMessage
}

func asksForBatches(initialize *jsonrpc.Request) bool {
	var params sdk.InitializeParams
	return json.Unmarshal(initialize.Params, &params) == nil && params.ProtocolVersion == batchVersion
}

// admitLine returns the messages of a line, and itself answers those that it refuses.
func (l *lines) admitLine(line []byte, size int) []jsonrpc.Message {
	var group *batch
	var parts []json.RawMessage
	if l.takesBatches && size <= maxRequest && json.Unmarshal(line, &parts) == nil && len(parts) > 0 {
		group = &batch{awaited: len(parts)}
	} else {
		parts = []json.RawMessage{line}
	}
	var messages []jsonrpc.Message
	for _, part := range parts {
		message, refused := l.admit(part, size)
		request, isRequest := message.(*jsonrpc.Request)
		if isRequest {
			messages = append(messages, request)
		}
		switch {
		case refused != nil:
			l.answer(group, refused)
		case isRequest && request.IsCall():
			l.mu.Lock()
			l.batches[request.ID] = group
			l.mu.Unlock()
		default:
			l.answer(group, nil)
		}
	}
	return messages
}

// answer settles one message, which needs no reply if that is nil. A batch is answered with its last message.
func (l *lines) answer(group *batch, reply jsonrpc.Message) error {
	if group == nil {
		if reply == nil {
			return nil
		}
		return l.send(reply)
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	group.awaited--
	if reply != nil {
		encoded, err := jsonrpc.EncodeMessage(reply)
		if err != nil {
			return err
		}
		group.replies = append(group.replies, encoded)
	}
	if group.awaited > 0 || len(group.replies) == 0 {
		return nil
	}
	encoded, err := json.Marshal(group.replies)
	if err != nil {
		return err
	}
	return l.sendLine(encoded)
}
