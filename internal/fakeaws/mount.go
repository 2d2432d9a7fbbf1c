package fakeaws

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
)

// Mount has handler answer a service, by the name that its requests are signed
// with. Its calls are still logged, hooked and authorised.
func (s *Sim) Mount(service string, handler http.Handler) {
	s.locked(func() { s.mounts[service] = handler })
}

// Fallback passes the named services on to a server on loopback, such as moto,
// and with them every service that the account does not know.
//
// What moto lacks is still answered here: policy simulation, LookupEvents, and
// EC2's metadata defaults and Block Public Access. With "iam" there, the
// simulation and EKS first fetch the roles that they are asked about. With
// "ec2" there, EKS fetches subnets, and keeps a cluster's security group there.
func (s *Sim) Fallback(serverURL string, services ...string) error {
	target, err := url.Parse(serverURL)
	if err != nil {
		return fmt.Errorf("fallback server: %w", err)
	}
	if address, _ := netip.ParseAddr(target.Hostname()); !address.IsLoopback() && target.Hostname() != "localhost" {
		return fmt.Errorf("fallback server %q is not on loopback", serverURL)
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	s.locked(func() {
		s.others = proxy
		for _, service := range services {
			s.mounts[service] = proxy
		}
	})
	return nil
}

// answeredHere lists the actions that moto lacks, in services that it has.
var answeredHere = []string{
	"SimulatePrincipalPolicy", "SimulateCustomPolicy", "LookupEvents", "GetInstanceMetadataDefaults", "GetEbsDefaultKmsKeyId",
	"DescribeVpcBlockPublicAccessOptions", "DescribeVpcBlockPublicAccessExclusions",
}

// mountFor returns the handler that answers a request, or nil if the account does.
func (s *Sim) mountFor(r *request) http.Handler {
	if slices.Contains(answeredHere, r.Action) {
		return nil
	}
	if r.service == &unknownService {
		return cmp.Or(s.mounts[r.Service], s.others)
	}
	return s.mounts[r.Service]
}

// forward has a handler answer a request whose body has been read.
func forward(handler http.Handler, req *http.Request, body []byte) *response {
	req = req.Clone(req.Context())
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	req.Header.Del("Expect")
	res := &response{status: http.StatusOK, header: http.Header{}}
	handler.ServeHTTP(res, req)
	return res
}
