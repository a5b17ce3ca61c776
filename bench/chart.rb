# frozen_string_literal: true

require "cgi/escape"

# The two SVG pictures in the docs.
module Chart
  WIDTH = 720
  COLOURS = %w[#c2410c #64748b].freeze

  module_function

  def write(name, height, parts)
    File.write(File.expand_path("../docs/#{name}.svg", __dir__), <<~SVG)
      <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 #{WIDTH} #{height}" font-family="sans-serif" font-size="13">
      <rect width="#{WIDTH}" height="#{height}" fill="white"/>
      #{parts.flatten.join("\n")}
      </svg>
    SVG
  end

  def text(left, top, words, anchor = "start")
    %(<text x="#{left.round}" y="#{top.round}" text-anchor="#{anchor}">#{CGI.escapeHTML(words)}</text>)
  end

  def line(points, colour)
    path = points.map { |point| point.map(&:round).join(",") }.join(" ")
    %(<polyline points="#{path}" fill="none" stroke="#{colour}"/>)
  end

  def dot(left, top, colour) = %(<circle cx="#{left.round}" cy="#{top.round}" r="3" fill="#{colour}" opacity="0.6"/>)

  # The first bar is ours.
  def bars(name, title, values)
    scale = (WIDTH - 240.0) / values.values.max
    parts = values.each_with_index.map do |(label, value), index|
      bar(44 + (index * 28), (value * scale).round, label, value, COLOURS[index.clamp(0, 1)])
    end
    write(name, 54 + (values.size * 28), [text(180, 24, title), parts])
  end

  def bar(top, length, label, value, colour)
    [text(170, top + 15, label, "end"), text(186 + length, top + 15, value.round.to_s),
     %(<rect x="180" y="#{top}" width="#{length}" height="20" fill="#{colour}"/>)]
  end

  # Measured against predicted rates, on log scales. +series+ maps a name to such pairs.
  def scatter(name, series)
    place = ->(predicted, measured) { [680 + (Math.log10(predicted) * 150), 30 - (Math.log10(measured) * 90)] }
    dots = series.each_with_index.map do |(label, pairs), index|
      [dot(110, 46 + (index * 20), COLOURS[index]), text(120, 50 + (index * 20), label),
       pairs.map { |pair| dot(*place.call(*pair), COLOURS[index]) }]
    end
    write(name, 440, [axes(place), dots])
  end

  def axes(place)
    grid = { 1e-4 => "0.01%", 1e-3 => "0.1%", 0.01 => "1%", 0.1 => "10%", 1 => "100%" }.map do |rate, label|
      left, top = place.call(rate, rate)
      [line([[80, top], [680, top]], "#ddd"), line([[left, 30], [left, 390]], "#ddd"),
       text(72, top + 4, label, "end"), text(left, 408, label, "middle")]
    end
    [grid, line([[80, 390], [680, 30]], "black"), text(380, 430, "Predicted rate", "middle"),
     text(20, 16, "Measured rate")]
  end
end
