#pragma once

#include <isonnx_model.pb.h>

#include <string>
#include <vector>

namespace isonnx::io {

using NodeProtos = google::protobuf::RepeatedPtrField<proto::NodeProto>;

/// The nodes' indices in an order where each comes after all that it or its subgraphs read. Nodes that are in such an
/// order keep it. Throws on a cycle.
std::vector<int> sorted_order(const NodeProtos& nodes);

/// Names a node for a message.
std::string describe(const proto::NodeProto& node);

}  // namespace isonnx::io
