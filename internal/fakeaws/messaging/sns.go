package messaging

import (
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/nodemedic/nodemedic/internal/arn"
)

const maxTopicBytes = 256 << 10

// SNS serves Publish and ListSubscriptionsByTopic.
type SNS struct {
	account string

	mu        sync.Mutex
	topics    []string
	published []Notification
	// subscriptions holds each topic's, as their ARNs are listed.
	subscriptions map[string][]string
}

// Notification is a message that a topic took.
type Notification struct {
	TopicARN, Subject, Message string
	Attributes                 map[string]Attribute
}

// Attribute is a message attribute of a string type.
type Attribute struct{ DataType, Value string }

// NewSNS has no topics.
func NewSNS(account string) *SNS { return &SNS{account: account, subscriptions: map[string][]string{}} }

// CreateTopic returns the topic's ARN.
func (s *SNS) CreateTopic(region, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics = append(s.topics, arnOf("sns", region, s.account, name))
	return s.topics[len(s.topics)-1]
}

// Subscribe adds an e-mail subscription. SNS gives it an ARN only once it is confirmed.
func (s *SNS) Subscribe(topicARN string, confirmed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := "PendingConfirmation"
	if confirmed {
		listed = topicARN + ":" + serialID(len(s.subscriptions[topicARN]))
	}
	s.subscriptions[topicARN] = append(s.subscriptions[topicARN], listed)
}

// Published lists what all topics took, in order.
func (s *SNS) Published() []Notification {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.published)
}

func (s *SNS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const namespace = `xmlns="http://sns.amazonaws.com/doc/2010-03-31/"`
	w.Header().Set("Content-Type", "text/xml")
	action := r.FormValue("Action")
	result, refusal := s.serve(action, r)
	if refusal == nil {
		fmt.Fprintf(w, `<%[1]sResponse %[2]s><%[1]sResult>%[3]s</%[1]sResult></%[1]sResponse>`, action, namespace, result)
		return
	}
	if refusal.Type == "NotFound" {
		w.WriteHeader(http.StatusNotFound)
	} else {
		w.WriteHeader(http.StatusBadRequest)
	}
	fmt.Fprintf(w, `<ErrorResponse %s><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>`,
		namespace, refusal.Type, html.EscapeString(refusal.Message))
}

func invalid(what string) (string, *fault) {
	return "", refuse("InvalidParameter", "Invalid parameter: %s", what)
}

// serve returns the XML inside the action's result.
func (s *SNS) serve(action string, r *http.Request) (result string, refusal *fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic := r.FormValue("TopicArn")
	switch {
	case action != "Publish" && action != "ListSubscriptionsByTopic":
		return "", refuse("InvalidAction", "%s is not simulated", action)
	case arn.Parse(topic).Region != regionOf(r):
		return invalid("TopicArn")
	case !slices.Contains(s.topics, topic):
		return "", refuse("NotFound", "Topic does not exist")
	case action == "Publish":
		return s.publish(r)
	}
	return s.listSubscriptions(topic, r.FormValue("NextToken")), nil
}

func (s *SNS) listSubscriptions(topic, token string) string {
	const pageSize = 100
	all := s.subscriptions[topic]
	first, _ := strconv.Atoi(token) // no token is the start
	var members, next string
	for _, listed := range all[min(first, len(all)):min(first+pageSize, len(all))] {
		members += "<member><SubscriptionArn>" + listed + "</SubscriptionArn><Protocol>email</Protocol></member>"
	}
	if first+pageSize < len(all) {
		next = fmt.Sprintf("<NextToken>%d</NextToken>", first+pageSize)
	}
	return "<Subscriptions>" + members + "</Subscriptions>" + next
}

func (s *SNS) publish(r *http.Request) (result string, refusal *fault) {
	n := Notification{TopicARN: r.FormValue("TopicArn"), Subject: r.FormValue("Subject"), Message: r.FormValue("Message")}
	size := len(n.Message)
	for i := 1; r.Form.Has(fmt.Sprintf("MessageAttributes.entry.%d.Name", i)); i++ {
		field := func(name string) string { return r.FormValue(fmt.Sprintf("MessageAttributes.entry.%d.%s", i, name)) }
		name, a := field("Name"), Attribute{field("Value.DataType"), field("Value.StringValue")}
		if name == "" || a.DataType == "" || a.Value == "" {
			return "", refuse("ParameterValueInvalid", "The message attribute '%s' must contain a non-empty name, type and value.", name)
		}
		if n.Attributes == nil {
			n.Attributes = map[string]Attribute{}
		}
		n.Attributes[name] = a
		size += len(name) + len(a.DataType) + len(a.Value)
	}
	switch {
	case n.Message == "":
		return invalid("Empty message")
	case size > maxTopicBytes:
		return invalid("Message too long")
	case !utf8.ValidString(n.Message):
		return invalid("Message")
	case r.Form.Has("Subject") && (n.Subject == "" || !utf8.ValidString(n.Subject) || utf8.RuneCountInString(n.Subject) >= 100 ||
		strings.ContainsFunc(n.Subject, unicode.IsControl)):
		return invalid("Subject")
	}
	s.published = append(s.published, n)
	return "<MessageId>" + serialID(len(s.published)) + "</MessageId>", nil
}
