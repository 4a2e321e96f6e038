#pragma once

// All of the library but its GoogleTest helpers.

#include <isonnx/batch_dependence.hpp>
#include <isonnx/builder.hpp>
#include <isonnx/compare.hpp>
#include <isonnx/evaluation.hpp>
#include <isonnx/inference.hpp>
#include <isonnx/interrupt.hpp>
#include <isonnx/io.hpp>
#include <isonnx/layer_errors.hpp>
#include <isonnx/operator.hpp>
#include <isonnx/optimize.hpp>
#include <isonnx/parameters.hpp>
#include <isonnx/peak.hpp>
#include <isonnx/printable.hpp>
#include <isonnx/random_graphs.hpp>
#include <isonnx/seeded_inputs.hpp>
#include <isonnx/session.hpp>
#include <isonnx/sparse.hpp>
#include <isonnx/traversal.hpp>
#include <isonnx/verify.hpp>
