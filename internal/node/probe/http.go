package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const maxRedirects = 10

func checkHTTP(ctx context.Context, action *corev1.HTTPGetAction, target Target, timeout time.Duration) result {
	request, err := newRequest(ctx, action, target, userAgent)
	if err != nil {
		return result{errored, err.Error()}
	}
	switch status, body, err := send(request, timeout); {
	case err != nil:
		return result{failed, err.Error()}
	case status < http.StatusOK || status >= http.StatusBadRequest:
		// The body stays out of the event, which more people may read than may reach the pod.
		return result{failed, fmt.Sprintf("HTTP probe failed with statuscode: %d", status)}
	case status >= http.StatusMultipleChoices:
		return result{warned, "Probe terminated redirects, Response body: " + text(body)}
	}
	return result{}
}

// HTTPHook makes the request of a postStart or preStop hook. As upstream, any
// reply is a success, and a server that turns out not to speak TLS is asked again without.
func HTTPHook(ctx context.Context, action *corev1.HTTPGetAction, target Target) error {
	request, err := newRequest(ctx, action, target, "kube-lifecycle/1.37")
	if err != nil {
		return err
	}
	if _, _, err = send(request, 0); errors.Is(err, http.ErrSchemeMismatch) {
		request = request.Clone(ctx)
		request.URL.Scheme = "http"
		request.Header.Del("Authorization")
		_, _, err = send(request, 0)
	}
	return err
}

func newRequest(ctx context.Context, action *corev1.HTTPGetAction, target Target, agent string) (*http.Request, error) {
	address, err := target.address(action.Host, action.Port)
	if err != nil {
		return nil, err
	}
	// The path may carry a query, but cannot change where the request goes.
	location, err := url.Parse(action.Path)
	if err != nil {
		location = &url.URL{Path: action.Path}
	}
	location.Scheme = strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP)))
	location.Host, location.Opaque, location.User = address, "", nil
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	// An empty value takes a default away.
	if _, set := request.Header["User-Agent"]; !set {
		request.Header.Set("User-Agent", agent)
	}
	if _, set := request.Header["Accept"]; !set {
		request.Header.Set("Accept", "*/*")
	} else if request.Header.Get("Accept") == "" {
		request.Header.Del("Accept")
	}
	request.Host = request.Header.Get("Host")
	return request, nil
}

// send uses a new connection and no proxy, trusts any certificate, and follows redirects only on the same host.
func send(request *http.Request, timeout time.Duration) (status int, body []byte, err error) {
	client := &http.Client{
		Timeout: timeout,
		Transport: &http.Transport{
			TLSClientConfig:    &tls.Config{InsecureSkipVerify: true},
			ForceAttemptHTTP2:  true,
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Hostname() != request.URL.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(via) >= maxRedirects {
				return fmt.Errorf("stopped after %d redirects", maxRedirects)
			}
			return nil
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxOutput))
	return response.StatusCode, body, err
}
