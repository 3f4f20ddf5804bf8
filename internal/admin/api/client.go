package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A Client calls the API of one broker.
type Client struct {
	// URL is that of the broker's HTTP listener, without [Root].
	URL            string
	User, Password string
	// Engine, if set, is the engine of a bus that every request is about.
	Engine string
	// HTTP defaults to [http.DefaultClient].
	HTTP *http.Client
}

// An Error is the broker's refusal of a request.
type Error struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Errors []struct {
		Location string `json:"location"`
		Message  string `json:"message"`
	} `json:"errors"`
}

func (e *Error) Error() string {
	text := cmp.Or(e.Detail, http.StatusText(e.Status))
	for _, cause := range e.Errors {
		text += fmt.Sprintf("; %s: %s", cause.Location, cause.Message)
	}
	return text
}

// Open makes a request, and returns the body of a successful response. The path is
// below [Root], and in, unless it is nil, is sent as JSON.
func (c *Client) Open(ctx context.Context, method, path string, query url.Values, in any) (io.ReadCloser, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+Root+path, &body)
	if err != nil {
		return nil, err
	}
	whole := url.Values{}
	if maps.Copy(whole, query); c.Engine != "" {
		whole.Set("engine", c.Engine)
	}
	request.URL.RawQuery = whole.Encode()
	request.Header.Set("Content-Type", "application/json")
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, refusalIn(response)
	}
	return response.Body, nil
}

// refusalIn reads a problem in JSON, or the plain text that a failed login gets.
func refusalIn(response *http.Response) error {
	const maxRefusalBytes = 64 << 10
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // The status says enough.
	refusal := &Error{Status: response.StatusCode}
	if json.Unmarshal(text, refusal) != nil {
		refusal.Detail = strings.TrimSpace(string(text))
	}
	return refusal
}

// Call makes a request as [Client.Open] does, and decodes the answer.
func Call[T any](ctx context.Context, c *Client, method, path string, query url.Values, in any) (out T, err error) {
	body, err := c.Open(ctx, method, path, query, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&out)
	return out, err
}

// Get calls an operation that changes nothing.
func Get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return Call[T](ctx, c, http.MethodGet, path, query, nil)
}

// Post calls an operation that takes JSON.
func Post[T any](ctx context.Context, c *Client, path string, in any) (T, error) {
	return Call[T](ctx, c, http.MethodPost, path, nil, in)
}

// List gets the pages of a list, up to limit items, or all if that is zero.
func List[T any](ctx context.Context, c *Client, path string, query url.Values, limit int) ([]T, error) {
	const pageItems = 10_000
	items, paged := []T{}, url.Values{}
	maps.Copy(paged, query)
	for {
		paged.Set("limit", strconv.Itoa(pageItems))
		if limit > 0 {
			paged.Set("limit", strconv.Itoa(min(limit-len(items), pageItems)))
		}
		page, err := Get[Page[T]](ctx, c, path, paged)
		if items = append(items, page.Items...); err != nil || page.Next == "" || len(items) == limit {
			return items, err
		}
		paged.Set("cursor", page.Next)
	}
}
