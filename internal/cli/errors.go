package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/nodemedic/nodemedic/internal/awsapi"
	"github.com/nodemedic/nodemedic/internal/cli/render"
)

// failuresOf turns an error, or each of several joined ones, into a plain sentence.
func failuresOf(region, cluster string, err error) []render.Failure {
	var failures []render.Failure
	for _, part := range parts(err) {
		failures = append(failures, render.Failure{Region: region, Cluster: cluster, Message: plainly(part)})
	}
	return failures
}

// parts undoes errors.Join, whose line breaks could not be told from those in a name.
func parts(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, parts(part)...)
	}
	return all
}

// plainly is an error's text without the SDK's wrapping.
func plainly(err error) string {
	if sentence := credentialTrouble(err); sentence != "" {
		return sentence
	}
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err.Error()
	}
	plain := awsapi.Action(err) + " failed: " + awsapi.Reason(err)
	if request, ok := errors.AsType[*url.Error](err); ok && !request.Timeout() {
		plain = awsapi.Action(err) + " could not reach AWS: " + request.Err.Error()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		plain = fmt.Sprintf("%s could not reach AWS: %s does not resolve; check the region and the network", awsapi.Action(err), lookup.Name)
	}
	return strings.NewReplacer(operation.Error(), plain, awsapi.Action(err)+": "+awsapi.Reason(err), plain).Replace(err.Error())
}

// credentialTrouble is the one sentence for a call that AWS refused whatever it asked, or "".
func credentialTrouble(err error) string {
	if isExpired(err) {
		return "the AWS credentials have expired; sign in again, for example with aws sso login"
	}
	switch awsapi.Code(err) {
	case "InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure":
		return "AWS does not accept the credentials; check that they are current, and that the account has the region enabled"
	case "SignatureDoesNotMatch", "InvalidSignatureException":
		return "AWS does not accept the signature; check the secret key of the credentials, and this machine's clock"
	}
	return ""
}

func isExpired(err error) bool {
	return slices.Contains([]string{"ExpiredToken", "ExpiredTokenException", "RequestExpired"}, awsapi.Code(err))
}

// inFile puts a file's name before each cause.
func inFile(name string, err error) error {
	var all []error
	for _, part := range parts(err) {
		if path, ok := errors.AsType[*fs.PathError](part); ok {
			part = path.Err
		}
		all = append(all, fmt.Errorf("%s: %w", name, part))
	}
	return errors.Join(all...)
}
