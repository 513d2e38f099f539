package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/net/websocket"
)

// A Browser is one tab of a headless Chromium, 1280 pixels wide, which a test drives by the DevTools protocol.
type Browser struct {
	socket  *websocket.Conn
	session string
	calls   int
}

// StartBrowser runs Chromium until the test ends.
func StartBrowser(t testing.TB) *Browser {
	t.Helper()
	RequirePrivateNetwork(t) // a browser calls home
	path := Program(t, "chromium")
	// Its children may still write here for a moment after it has ended, which would fail t.TempDir.
	profile, err := os.MkdirTemp("", "chromium")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	const origin = "http://localhost"
	process := Start(t, Command{Path: path, Args: []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=" + profile, "--remote-debugging-port=0", "--remote-allow-origins=" + origin,
	}})
	b := new(Browser)
	b.socket, err = websocket.Dial(process.AwaitLog(t, `DevTools listening on (ws://\S+)\s`)[1], "", origin)
	Must(t, err)
	t.Cleanup(func() { b.socket.Close() })

	var tab struct{ TargetID, SessionID string }
	b.call(t, "Target.createTarget", `{"url": "about:blank"}`, &tab)
	b.call(t, "Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, tab.TargetID), &tab)
	b.session = tab.SessionID
	b.call(t, "Emulation.setDeviceMetricsOverride", `{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false}`, nil)
	b.call(t, "Emulation.setFocusEmulationEnabled", `{"enabled": true}`, nil)
	return b
}

func (b *Browser) call(t testing.TB, method, parameters string, result any) {
	t.Helper()
	Must(t, b.try(method, parameters, result))
}

func (b *Browser) try(method, parameters string, result any) error {
	type message struct {
		ID        int             `json:"id"`
		SessionID string          `json:"sessionId,omitempty"`
		Method    string          `json:"method"`
		Params    json.RawMessage `json:"params"`
		Result    json.RawMessage `json:"result,omitempty"`
		Error     json.RawMessage `json:"error,omitempty"`
	}
	b.calls++
	err := b.socket.SetDeadline(time.Now().Add(2 * time.Minute))
	if err == nil {
		err = websocket.JSON.Send(b.socket, message{ID: b.calls, SessionID: b.session, Method: method, Params: json.RawMessage(parameters)})
	}
	var reply message
	for err == nil && reply.ID != b.calls { // the others are events
		reply = message{}
		err = websocket.JSON.Receive(b.socket, &reply)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", method, err)
	case reply.Error != nil:
		return fmt.Errorf("%s: %s", method, reply.Error)
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply.Result, result)
}

func quoted(text string) []byte {
	encoded, _ := json.Marshal(text) // a string always can be
	return encoded
}

// Open loads a page afresh, even if only its fragment differs from the last one's.
func (b *Browser) Open(t testing.TB, url string) {
	t.Helper()
	for _, next := range []string{"about:blank", url} {
		b.call(t, "Page.navigate", fmt.Sprintf(`{"url": %s}`, quoted(next)), nil)
		b.Await(t, fmt.Sprintf(`document.readyState === "complete" && location.href.startsWith(%s)`, quoted(next)))
	}
}

// Evaluate returns the value of a JavaScript expression, as a string.
func (b *Browser) Evaluate(expression string) (string, error) {
	var reply struct {
		Result           struct{ Value, Description string }
		ExceptionDetails json.RawMessage
	}
	err := b.try("Runtime.evaluate", fmt.Sprintf(`{"expression": %s}`, quoted("String("+expression+")")), &reply)
	if err == nil && reply.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, reply.Result.Description)
	}
	return reply.Result.Value, err
}

// Await waits until a JavaScript expression is true.
func (b *Browser) Await(t testing.TB, expression string) {
	t.Helper()
	Eventually(t, expression, func() error {
		value, err := b.Evaluate(expression)
		if err == nil && value != "true" {
			text, _ := b.Evaluate("document.body.innerText")
			err = fmt.Errorf("it is %s, on this page:\n%.3000s", value, text)
		}
		return err
	})
}

// AwaitText waits until the element that a selector finds shows each text.
func (b *Browser) AwaitText(t testing.TB, selector string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		b.Await(t, fmt.Sprintf("document.querySelector(%s).innerText.includes(%s)", quoted(selector), quoted(text)))
	}
}

// Focus waits for an element, and gives it the focus.
func (b *Browser) Focus(t testing.TB, selector string) {
	t.Helper()
	b.Await(t, fmt.Sprintf("(e => (e.focus(), e.select?.(), e === document.activeElement))(document.querySelector(%s))", quoted(selector)))
}

// Type replaces the text of an input.
func (b *Browser) Type(t testing.TB, selector, text string) {
	t.Helper()
	b.Focus(t, selector)
	b.call(t, "Input.insertText", fmt.Sprintf(`{"text": %s}`, quoted(text)), nil)
}

// Enter presses that key on an element.
func (b *Browser) Enter(t testing.TB, selector string) {
	t.Helper()
	b.Focus(t, selector)
	for _, event := range []string{"keyDown", "keyUp"} {
		b.call(t, "Input.dispatchKeyEvent", fmt.Sprintf(`{"type": %q, "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}`, event), nil)
	}
}

// Screenshot writes a picture of the page to a PNG file.
func (b *Browser) Screenshot(t testing.TB, path string) {
	t.Helper()
	var picture struct{ Data []byte }
	b.call(t, "Page.captureScreenshot", "{}", &picture)
	Must(t, os.WriteFile(path, picture.Data, 0o600))
}
