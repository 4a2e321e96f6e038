#include <algorithm>
#include <cmath>
#include <isonnx/layer_errors.hpp>
#include <isonnx/printable.hpp>

namespace isonnx {
namespace {

constexpr double chart_width = 960;
constexpr double chart_height = 420;
constexpr double plot_left = 60;
constexpr double plot_width = 880;
constexpr double plot_top = 50;
constexpr double plot_height = 320;
constexpr std::size_t most_labels = 3;

// XML also forbids U+FFFE and U+FFFF.
std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      escaped += join_text("&#", static_cast<int>(letter), ";");
    } else {
      escaped += letter;
    }
    if (escaped.ends_with("\xef\xbf\xbe") || escaped.ends_with("\xef\xbf\xbf")) escaped.back() = '\xbd';
  }
  return escaped;
}

double tenths(double number) { return std::round(number * 10) / 10; }

std::string text_at(double x, double y, std::string_view anchor, std::string_view text,
                    std::string_view colour = "#333") {
  return join_text("<text x=\"", tenths(x), "\" y=\"", tenths(y), "\" text-anchor=\"", anchor, "\" fill=\"", colour,
                   "\">", xml_text(text), "</text>\n");
}

// The worst layers hang lowest. One without error stays at the top.
class Plot {
 public:
  explicit Plot(const std::vector<LayerError>& layers)
      : step_(plot_width / static_cast<double>(std::max<std::size_t>(layers.size(), 1))) {
    for (const LayerError& layer : layers) {
      for (const double snr : {layer.own.snr_db, layer.accumulated.snr_db}) {
        if (!std::isfinite(snr)) continue;
        low_ = std::min(low_, 10 * std::floor(std::max(snr, -100.0) / 10));
        high_ = std::max(high_, 10 * std::ceil(std::min(snr, 200.0) / 10 + 0.5));
      }
    }
  }

  double x(const LayerError& layer) const {
    return tenths(plot_left + step_ * (static_cast<double>(layer.position) + 0.5));
  }
  double y(double snr) const {
    return tenths(plot_top + plot_height * (high_ - std::clamp(snr, low_, high_)) / (high_ - low_));
  }

  std::string grid() const {
    std::string svg;
    for (double snr = low_; snr <= high_; snr += high_ - low_ > 100 ? 20 : 10)
      svg += join_text("<path d=\"M", plot_left, " ", y(snr), "h", plot_width, "\" stroke=\"#ddd\"/>\n",
                       text_at(plot_left - 6, y(snr) + 4, "end", join_text(snr, " dB")));
    return svg;
  }

  std::string bar(const LayerError& layer) const {
    return join_text("<path d=\"M", x(layer), " ", plot_top, "V", y(layer.own.snr_db),
                     "\" stroke=\"#d9822b\" stroke-width=\"", tenths(std::clamp(step_ * 0.7, 0.6, 24.0)), "\"><title>",
                     xml_text(join_text(layer.value_a, " (", layer.op_type, "): ", tenths(layer.own.snr_db),
                                        " dB alone, ", tenths(layer.accumulated.snr_db), " dB accumulated")),
                     "</title></path>\n");
  }

 private:
  double step_;
  double low_ = 0;
  double high_ = 20;
};

}  // namespace

std::string layer_chart(const LayerErrors& errors) {
  const Plot plot(errors.layers);
  std::string svg = join_text("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 ", chart_width, " ",
                              chart_height, "\" font-family=\"sans-serif\" font-size=\"12\">\n",
                              "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n", plot.grid());
  svg += text_at(plot_left, 28, "start", "Signal to noise by layer; lower is worse") +
         text_at(plot_left + plot_width - 110, 28, "end", "this layer alone", "#d9822b") +
         text_at(plot_left + plot_width, 28, "end", "accumulated", "#1f5fa8") +
         text_at(plot_left + plot_width / 2, chart_height - 16, "middle",
                 join_text(errors.layers.size(), " layers, from input to output"));
  std::vector<LayerError> in_order = errors.layers;
  std::ranges::sort(in_order, {}, &LayerError::position);
  std::string points;
  for (const LayerError& layer : in_order) {
    svg += plot.bar(layer);
    points += join_text(plot.x(layer), ",", plot.y(layer.accumulated.snr_db), " ");
  }
  svg += join_text("<polyline points=\"", points, "\" fill=\"none\" stroke=\"#1f5fa8\" stroke-width=\"1.5\"/>\n");
  double ceiling = chart_height;
  for (const LayerError& layer : std::span(errors.layers).first(std::min(errors.layers.size(), most_labels))) {
    if (layer.own.snr_db == HUGE_VAL) break;
    ceiling = std::min(ceiling - 14, plot.y(layer.own.snr_db) + 14);
    svg += text_at(plot.x(layer), ceiling, plot.x(layer) < chart_width / 2 ? "start" : "end", layer.value_a);
  }
  return svg + "</svg>\n";
}

}  // namespace isonnx
