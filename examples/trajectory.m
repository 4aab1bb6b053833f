% Fetches two pendulums' swings, in MATLAB or Octave. Set url first to use another address.
if ~exist('url', 'var')
    url = 'http://127.0.0.1:8000';
end

lengths = [0.5, 1.0];
% As text, the numbers keep all their digits, and Octave's webread takes nothing else.
list = strjoin(arrayfun(@(x) sprintf('%.17g', x), lengths, 'UniformOutput', false), ',');
reply = webread([url '/v1/pendulum/trajectory'], 'L', list, 't_end', '2', 'points', '201');
if ischar(reply)  % MATLAB has decoded the JSON already
    reply = jsondecode(reply);
end

for row = 1:reply.rows  % reply.theta is rows by times
    fprintf('L = %g m: theta(%g s) = %.9f rad\n', lengths(row), reply.t(end), reply.theta(row, end));
end
