package fakeaws

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/nodemedic/nodemedic/internal/fakeaws/account"
	"github.com/nodemedic/nodemedic/internal/fakeaws/policy"
	"github.com/nodemedic/nodemedic/internal/fakeaws/wire"
)

// namedPolicy prefers the account's copy of one of AWS's policies to the built-in one.
func namedPolicy(r *request) (version string, text account.Document, err error) {
	arn := r.param("PolicyArn")
	if own := r.account.Policy(arn); own != nil {
		return cmp.Or(own.DefaultVersionId, "v1"), own.Document(), nil
	}
	if document, known := policy.Managed(arn); known {
		return "v1", account.Document(document.JSON()), nil
	}
	return "", "", fail(404, "NoSuchEntity", "Policy %s does not exist or is not attachable.", arn)
}

func getPolicy(r *request) (wire.Object, error) {
	version, _, err := namedPolicy(r)
	arn := r.param("PolicyArn")
	return wire.Object{"Policy": wire.Object{"PolicyName": account.LastSegment(arn), "Arn": arn, "DefaultVersionId": version}}, err
}

// getPolicyVersion knows only the default version.
func getPolicyVersion(r *request) (wire.Object, error) {
	version, text, err := namedPolicy(r)
	if err == nil && version != r.param("VersionId") {
		err = fail(404, "NoSuchEntity", "Policy %s version %s does not exist or is not attachable.", r.param("PolicyArn"), r.param("VersionId"))
	}
	return wire.Object{"PolicyVersion": wire.Object{"VersionId": version, "IsDefaultVersion": true, "Document": percentEncoded(text)}}, err
}

// percentEncoded is a document as IAM's API gives it.
func percentEncoded(text account.Document) account.Document {
	return account.Document(strings.ReplaceAll(url.QueryEscape(string(text)), "+", "%20"))
}
